"""Many conversations at once in one long-lived process, apart from whoever asks about them."""
