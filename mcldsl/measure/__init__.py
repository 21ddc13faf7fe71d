"""What generated code costs: counted, predicted and timed. It is behind `explain`, `bench` and `tune`."""
