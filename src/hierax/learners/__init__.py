"""Networks, PPO, Q-learning, and planning on a counted model."""
