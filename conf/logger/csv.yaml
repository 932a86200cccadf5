# Lightning's CSVLogger, in csv/ under the run's folder.
name: csv
