format_version: 1
parameter_file: petab-parameters.tsv
problems:
- sbml_files:
  - petab-model.xml
  condition_files:
  - petab-conditions.tsv
  observable_files:
  - petab-observables.tsv
  measurement_files:
  - petab-measurements.tsv
