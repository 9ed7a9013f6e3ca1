"""The figures that `hierax reproduce` makes."""

FIGURES = {
    "snac-2": "SNAC, figure 2: learning curves and options in four rooms.",
    "snac-3": "SNAC, figure 3: the dueling head gives one psi to the ways into a state.",
    "snac-4": "SNAC, figures 4 and 5: object features and options follow the enemy.",
    "snac-5": "SNAC, figure 5: learning curves in Capture the Flag.",
    "snac-6": "SNAC, figure 6: ablations of the paper's form in Capture the Flag.",
    "snac-7": "SNAC, figure 7: Alien from the screen, and what the random walk visits.",
    "unified-2": "Rafati and Noelle, figure 2: coverage and return in the key-lock rooms.",
    "unified-3": "Rafati and Noelle, figure 3: the first room of Montezuma's Revenge.",
}
