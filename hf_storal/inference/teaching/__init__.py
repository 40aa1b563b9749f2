"""Jobs for a class: tagging stories, and making a quiz of them."""
