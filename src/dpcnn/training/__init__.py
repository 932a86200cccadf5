"""The LightningModule and DataModule, with their optimisers, schedules and callbacks."""
