"""The backend for anyone's Gymnasium env."""
