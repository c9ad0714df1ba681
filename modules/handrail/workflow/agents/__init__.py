"""What an agent is made of. The kinds of stage build on this, so its files and its checks lie outside."""
