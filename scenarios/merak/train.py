"""The start of a Merak training script, which launch.sh names."""

import Merak


def main() -> None:
    pp, tp, dp = 2, 2, 2
    Merak.init(pp, tp, dp)


if __name__ == "__main__":
    main()
