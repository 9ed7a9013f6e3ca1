"""Options: from directions, potentials, subgoals, skills and landmarks."""
