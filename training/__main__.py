"""Trains sixview, then sixview-robust from it, and writes both as ONNX. Run it again to resume."""

import argparse
import math
import time
from pathlib import Path

_STEPS, _ROBUST_STEPS = 24_000, 3_500
_REPORT_EVERY = 500


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/training"), help="the folder for the weights")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=_STEPS)
    parser.add_argument("--robust-steps", type=int, default=_ROBUST_STEPS)
    parser.add_argument("--batch", type=int, default=192, help="a multiple of 8")
    parser.add_argument("--minutes", type=float, default=math.inf, help="save and stop after so long")
    options = parser.parse_args()
    if options.batch <= 0 or options.batch % 8:
        parser.error(f"--batch must be a positive multiple of 8, not {options.batch}")
    started = time.monotonic()

    # Not at the top: the processes that draw shapes import this module, and need no torch.
    import torch

    from training.export import write_onnx
    from training.loop import TERMS, Phase, Trainer

    options.out.mkdir(parents=True, exist_ok=True)
    trainer = Trainer(options.seed, options.batch)
    phases = [
        Phase("sixview", options.steps, rate=2.5e-3, decay=0.5),
        Phase("sixview-robust", options.robust_steps, rate=1.2e-3, decay=0.8, damaged=True),
    ]
    for phase in phases:
        checkpoint = options.out / f"{phase.name}.pt"
        step = trainer.load(checkpoint) if checkpoint.exists() else 0
        recent = []
        for terms in trainer.train(phase, step):
            step, seconds = step + 1, time.monotonic() - started
            recent.append(terms)
            out_of_time = seconds > 60 * options.minutes
            if step % _REPORT_EVERY == 0 or step in (1, phase.steps) or out_of_time:
                means = torch.stack(recent).mean(0).tolist()
                recent.clear()
                listed = ", ".join(f"{name} {mean:.3f}" for name, mean in zip(TERMS, means, strict=True))
                print(f"{phase.name} {step} at {seconds:.0f} s: {listed}", flush=True)
                if not math.isfinite(sum(means)):
                    raise SystemExit(f"The loss is not finite. {checkpoint} holds the last good weights.")
                trainer.save(checkpoint, step)
            if out_of_time:
                print("Out of time. Run the same command to go on.")
                return
    for phase in phases:
        trainer.load(options.out / f"{phase.name}.pt")
        write_onnx(trainer.network, options.out / f"{phase.name}.onnx")


if __name__ == "__main__":
    main()
