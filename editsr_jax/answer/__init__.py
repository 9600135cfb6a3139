"""From a finished search to what the user is told: the front, its constants and a verdict."""
