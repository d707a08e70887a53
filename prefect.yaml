# What `marklearn serve` runs, and when. It runs `prefect deploy --all` as it starts, so restart it
# after a change. Any deployment can also be run on demand, from Prefect's page or command line.
#
# A schedule has a `cron` line (minute, hour, day, month, weekday) or an `interval` in seconds.
# It fires once `active` is true. Paths start from this folder.

deployments:
  - name: study
    entrypoint: flows/study.py:study
    description: Run what is out of date in the study, and publish its summary.
    schedules:
      - cron: "0 3 * * 6"  # Saturdays at 03:00.
        timezone: UTC  # Or such as Europe/Paris.
        active: false
    parameters:
      folder: .
      # overrides: {train.seeds: [0, 1, 2]}  # Keys of params.yaml, changed for the run alone.
      # cluster: tcp://10.0.0.5:8786  # A running Dask scheduler.
      # workers: 2  # Or this many local processes.
    concurrency_limit: 1  # A second run queues behind the first.
    work_pool: {name: marklearn}

  - name: retrain
    entrypoint: flows/retrain.py:retrain
    description: Retrain on changed annotations, and promote the model if it is no worse.
    schedules:
      - cron: "0 2 * * *"  # Every night at 02:00.
        timezone: UTC
        active: false
    parameters:
      data: null  # Labelled files, such as [tickets.csv]. null is the *.marklearn projects here.
      name: classifier  # The model's name in MLflow's registry.
      encoder: null  # tfidf needs no download.
      # held_out: test.csv  # The labelled file that a new model and the champion are compared on.
      # reading: {text_column: body}
    concurrency_limit: 1
    work_pool: {name: marklearn}

  - name: classify
    entrypoint: flows/classify.py:classify
    description: Label the new documents with the champion, each one once.
    schedules:
      - interval: 600
        active: false
    parameters:
      name: classifier
      inbox: inbox  # The folder to watch.
      # arxiv: cs.CL  # A category or a query, in place of the inbox.
      output: predictions  # Gets a file for each batch of new documents.
      output_format: csv
    concurrency_limit: 1
    work_pool: {name: marklearn}
