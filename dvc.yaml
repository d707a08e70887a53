# The study's graph. `dvc repro` runs it, and so does the Prefect flow, which retries the stages
# marked `network`. In a study folder, `marklearn` is a link to the installed library.
stages:
  fetch:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/fetch.py "${key}"
      deps:
        - stages/fetch.py
        - marklearn/corpus
        - marklearn/study/steps.py
        - marklearn/datasets
        - ${item}
      params:
        - fetch.datasets.${key}
      outs:
        - outputs/fetch/${key}
      meta:
        network: true

  merge:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/merge.py "${key}"
      deps:
        - stages/merge.py
        - marklearn/corpus
        - marklearn/study/steps.py
        - outputs/fetch/${key}
      params:
        - merge
      outs:
        - outputs/merge/${key}

  split:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/split.py "${key}"
      deps:
        - stages/split.py
        - marklearn/corpus
        - marklearn/study
        - outputs/merge/${key}
      params:
        - split
      outs:
        - outputs/split/${key}

  encode:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/encode.py "${key}"
      deps:
        - stages/encode.py
        - marklearn/corpus/record.py
        - marklearn/encoders
        - marklearn/learners/__init__.py
        - marklearn/study/settings.py
        - marklearn/study/steps.py
        - outputs/split/${key}
      params:
        - encode
        # The encoder is run only if some method reads its frozen vectors.
        - train.methods
        - train.finetune
      outs:
        - outputs/encode/${key}
      meta:
        network: true

  train:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/train.py "${key}"
      deps:
        - stages/train.py
        - marklearn/corpus
        - marklearn/encoders
        - marklearn/files.py
        - marklearn/learners
        - marklearn/study
        - outputs/split/${key}
        - outputs/encode/${key}
      params:
        - train
        - experiments
      outs:
        - outputs/train/${key}

  report:
    cmd: python stages/report.py
    deps:
      - stages/report.py
      - marklearn/learners/__init__.py
      - marklearn/learners/settings.py
      - marklearn/pages
      - marklearn/study
      - outputs/fetch
      - outputs/merge
      - outputs/split
      - outputs/train
    params:
      # All of it: the report prints the settings, and a misspelt group must not go unnoticed.
      - params.yaml:
    outs:
      - outputs/report

metrics:
  - outputs/report/metrics.json

plots:
  - outputs/report/accuracy.csv:
      title: Test accuracy or F1 by training documents
      template: stages/curves.vl.json
      x: budget
      y: accuracy
