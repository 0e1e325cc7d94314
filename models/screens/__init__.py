"""Tables of dose-response readings, in the layouts that screens are saved in."""
