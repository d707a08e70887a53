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

  screen:
    foreach: ${fetch.datasets}
    do:
      cmd: python stages/screening/screen.py "${key}"
      deps:
        - stages/screening/screen.py
        - marklearn/corpus
        - marklearn/encoders
        - marklearn/screening
        - marklearn/study/screening
        - marklearn/study/settings.py
        - outputs/fetch/${key}
        - outputs/merge/${key}
      params:
        - screening
      outs:
        - outputs/screen/${key}
      meta:
        network: true

  report:
    cmd: python stages/screening/report.py
    deps:
      - stages/screening/report.py
      - marklearn/pages
      - marklearn/study
      - outputs/fetch
      - outputs/screen
    params:
      - params.yaml:
    outs:
      - outputs/report

metrics:
  - outputs/report/metrics.json
