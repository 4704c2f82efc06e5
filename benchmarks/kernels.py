"""On friedman: does training align the network's kernel with the target, and does it beat `ntk`?"""

import numpy as np

from basisfit.contest.experiments.plan import plan_experiment


def main():
    errors = {}
    for protocol, method in (("classic", "mlp"), ("tuned", "mlp"), ("tuned", "ntk")):
        # Only a study's first repeat has a kernel view, so each seed is a study of its own.
        studies = [
            plan_experiment("friedman", protocol=protocol, seeds=1, seed=s) for s in range(10)
        ]
        records = [study.run(study.trial(0, 0, method, 420)) for study in studies]
        mse = errors[protocol, method] = np.array([record.scores.test_mse for record in records])
        views = [record.kernel for record in records]
        aligned = np.mean([view.alignment for view in views])
        line = f"{protocol} {method}: MSE {mse.mean():.3f}, alignment {aligned:.2f}"
        if views[0].movement is not None:
            before, moved = np.mean([(v.alignment_before, v.movement) for v in views], axis=0)
            rose = sum(view.alignment > view.alignment_before for view in views)
            line += f" from {before:.2f} (rose in {rose} of 10), movement {moved:.2f}"
        print(line)
    for protocol in ("classic", "tuned"):
        wins = np.sum(errors[protocol, "mlp"] < errors["tuned", "ntk"])
        print(f"The {protocol} mlp beats ntk in {wins} of 10.")


if __name__ == "__main__":
    main()
