"""What every other package needs: settings, errors, prompts, events and requests to a person."""
