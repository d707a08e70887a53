# The study's graph. `dvc repro` runs it, and so does `marklearn study`, as a Prefect flow.
stages:
  # A stage also depends on marklearn's code, and on the files that params.yaml names. This stage
  # hashes them into one small file for each stage, which that stage lists among its deps.
  fingerprint:
    cmd: marklearn stage fingerprint
    always_changed: true
    outs:
      - outputs/fingerprint

  fetch:
    foreach: ${fetch.datasets}
    do:
      cmd: marklearn stage fetch "${key}"
      deps:
        - outputs/fingerprint/${key}/fetch.json
      params:
        - fetch.datasets.${key}
      outs:
        - outputs/fetch/${key}

  merge:
    foreach: ${fetch.datasets}
    do:
      cmd: marklearn stage merge "${key}"
      deps:
        - outputs/fingerprint/${key}/merge.json
        - outputs/fetch/${key}
      params:
        - merge
      outs:
        - outputs/merge/${key}

  split:
    foreach: ${fetch.datasets}
    do:
      cmd: marklearn stage split "${key}"
      deps:
        - outputs/fingerprint/${key}/split.json
        - outputs/merge/${key}
      params:
        - split
      outs:
        - outputs/split/${key}

  encode:
    foreach: ${fetch.datasets}
    do:
      cmd: marklearn stage encode "${key}"
      deps:
        - outputs/fingerprint/${key}/encode.json
        - outputs/split/${key}
      params:
        - encode
      outs:
        - outputs/encode/${key}

  train:
    foreach: ${fetch.datasets}
    do:
      cmd: marklearn stage train "${key}"
      deps:
        - outputs/fingerprint/${key}/train.json
        - outputs/split/${key}
        - outputs/encode/${key}
      params:
        - split
        - train
        - experiments
      outs:
        - outputs/train/${key}

  report:
    cmd: marklearn stage report
    deps:
      - outputs/fingerprint/report.json
      - outputs/fetch
      - outputs/merge
      - outputs/split
      - outputs/train
    params:
      # All of it: the report prints the settings.
      - params.yaml:
    outs:
      - outputs/report
    metrics:
      - metrics.json:
          cache: false  # So that git keeps it.

  # DVC cannot see what MLflow holds, so this stage always runs, and logs what is missing there.
  track:
    cmd: marklearn stage track
    always_changed: true
    deps:
      - outputs/report

plots:
  - outputs/report/accuracy.csv:
      title: Test accuracy or F1 by training documents
      template: plots/curves.vl.json
      x: budget
      y: accuracy
