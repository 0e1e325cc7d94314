format_version: 2.0.0
model_files:
  m:
    language: sbml
    location: petab-model.xml
condition_files:
- petab-conditions.tsv
observable_files:
- petab-observables.tsv
measurement_files:
- petab-measurements.tsv
parameter_files:
- petab-parameters.tsv
experiment_files:
- petab-experiments.tsv
mapping_files: []
