"""The embedded model: mistral.rs in a child process."""
