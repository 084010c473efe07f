"""Fits a linear probe on MiniLM embeddings that Ridgeline computes: what is a sentence about?

A language model wrote and labelled the sentences, so the accuracy is a demonstration and no more.
"""

import sys

import numpy as np
import ridgeline as rl
from demo import REPOSITORY, embed, fetch_minilm, tokenize

TOPICS = {
    "cooking": [
        "Simmer the lentils until they begin to fall apart.",
        "A pinch of salt brings out the sweetness of the tomatoes.",
        "Let the dough rest overnight in the fridge.",
        "The steak should sizzle the moment it touches the pan.",
        "Whisk the yolks with sugar until they turn pale.",
        "We marinated the chicken in yoghurt and cumin.",
        "Roasting makes the carrots soft and caramelised.",
        "Drain the noodles and toss them in sesame oil.",
        "Her soup needs nothing but leeks, potatoes and butter.",
        "Grate the cheese over the top just before serving.",
    ],
    "sport": [
        "The striker scored twice in the final ten minutes.",
        "She broke the national record in the long jump.",
        "Their goalkeeper saved a penalty in extra time.",
        "He won the third set after a long tiebreak.",
        "The peloton caught the breakaway on the last climb.",
        "Our team lost the semifinal by a single point.",
        "The referee sent off the captain for a late tackle.",
        "Both swimmers touched the wall at the same instant.",
        "The coach rested his best players before the playoffs.",
        "A left hook ended the bout in the fourth round.",
    ],
    "computing": [
        "The compiler warns about an unused variable.",
        "Adding an index made the query ten times faster.",
        "Two threads wrote to the buffer without a lock.",
        "The server restarted after it ran out of memory.",
        "She rebased her branch and pushed the fix.",
        "A hash table finds each key in constant time.",
        "The new driver crashes whenever the laptop wakes.",
        "Our tests fail only on the oldest version of Python.",
        "Packets are dropped when the router's queue fills up.",
        "He encrypted the backups before uploading them.",
    ],
}
FOLDS = 5


def main() -> None:
    try:
        model, tokenizer = fetch_minilm()
    except OSError:
        sys.exit(f"Could not fetch {REPOSITORY} from huggingface.co; check the connection.")
    sentences = [sentence for group in TOPICS.values() for sentence in group]
    labels = np.repeat(np.arange(len(TOPICS)), [len(group) for group in TOPICS.values()])
    x = embed(rl.Session(model), tokenize(tokenizer, sentences))
    targets = np.eye(len(TOPICS))[labels]

    # X stays resident. A weight of zero holds a sentence out of the fit.
    solver = rl.RidgeSolver(x)
    fold_of = np.arange(len(x)) % FOLDS
    print(f"{len(x)} model-labelled sentences, {x.shape[1]} features, {FOLDS} folds\n")
    print("  ridge  held-out accuracy  squared error")
    for ridge in (0.001, 0.1, 1, 10):
        scores = np.empty_like(targets)
        for fold in range(FOLDS):
            held_out = fold_of == fold
            fit = solver.fit(targets, weights=~held_out, ridge=ridge, intercept=True)
            scores[held_out] = x[held_out] @ fit.coef + fit.intercept
        accuracy = np.mean(scores.argmax(axis=1) == labels)
        print(f"{ridge:7g}  {accuracy:17.0%}  {np.mean((scores - targets) ** 2):13.3f}")
    print(f"\nThe last fit: {solver.last_solve}")


if __name__ == "__main__":
    main()
