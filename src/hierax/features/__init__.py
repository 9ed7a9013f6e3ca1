"""What is learned about the shape of a world: successor features, eigenvectors, cells."""
