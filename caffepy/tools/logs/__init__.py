"""What a training run writes about itself."""
