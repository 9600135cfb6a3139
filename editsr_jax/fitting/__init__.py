"""Evaluation of padded trees and least-squares fitting of their constants."""
