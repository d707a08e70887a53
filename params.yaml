# The study's settings, by stage. After a change, only what depends on it runs again.

fetch:
  # Each name has a file: your own documents, or the card of a corpus that marklearn knows
  # (the .toml files in marklearn/datasets).
  datasets:
    sample: marklearn/datasets/sample.toml

merge:
  # Keep the words that all annotators marked (intersection), any (union) or most (majority).
  strategy: intersection

split:
  # For corpora that ship no sentence boundaries. A longer sentence is cut again.
  language: en
  max_characters: 400
  # For corpora that ship no splits: the shares held out of each class, and the draw's seed.
  validation: 0.25  # 0 holds out none.
  test: 0.25
  seed: 0
  # Near-copies stay on one side of a split. So do the documents that share a value in a dataset's
  # column of groups, as in {clauses: contract}.
  group_near_copies: true
  groups: {}
  # Datasets whose documents are all divided into folds instead. Seed 0 is tested on fold 0 and so
  # on, and the next fold validates, unless validation is 0.
  cross_validate: []
  folds: 5
  # Keep only the documents that this file of predictions has a row for.
  only_in: null

encode:
  # A Hugging Face model or folder, or tfidf, which needs no download.
  encoder: intfloat/e5-small-v2
  revision: null  # A Hub commit. null takes the downloaded copy, or else the newest.
  pooling: null  # null runs the model as published. Or mean, cls, or static for its word vectors.
  max_tokens: 128  # A longer sentence is read in several windows.
  prefix: null  # Put before each sentence. null is the model's own, such as E5's "query: ".
  precision: float32  # Or int8, which `marklearn train` uses: quicker on a CPU.
  device: auto  # auto, cpu, cuda or mps. Fine-tuning runs there too.

train:
  # auto-plain is auto without the highlights, which shows what they alone are worth.
  # my_module:MyMethod names a method of your own, from my_module.py in this folder.
  # A file of predictions, such as vendor.csv, is a baseline.
  methods: [auto, auto-plain, lwr-rc, lwr-rc-dvm, lwr-rc-rvm, labels-only]
  budgets: [10, 30, 50, 70, 90, 110]  # Numbers of training documents.
  drop_large_budgets: false  # Skip those beyond a dataset's pool. false makes them an error.
  seeds: [0, 1, 2, 3, 4]
  # Methods choose on this many validation documents, drawn once by class. null is all.
  validation_documents: null
  # Give the methods a sentence for each class: the card's, or those of a table of label and
  # description, as in {sample: descriptions.csv}.
  use_descriptions: true
  description_files: {}
  # A file of predictions, such as the answers of `marklearn ask`. {dataset} in its name stands for
  # each dataset's. The methods student, student-plain and auto-teacher learn from it, and the
  # method teacher is its own score.
  teacher: null
  # lwr-rc tries every pair of these as its two loss weights, and chooses on validation.
  lambdas: [0, 0.125, 0.25, 0.5]
  # For a head over frozen vectors.
  learning_rate: 0.01
  l2: 0.5
  max_steps: 1000  # Training stops before this once it has converged.
  # none keeps the encoder frozen. auto lets the method auto tune one layer, as `marklearn train`
  # does. all, or a number of top layers, trains it in lwr-rc and its ablations, labels-only and
  # rb-wavg, and only then do the keys below apply.
  finetune: none
  epochs: 10  # The best one is chosen on validation.
  max_tuning_steps: null  # Run only as many epochs as fit in this many steps, and at least one.
  encoder_learning_rate: 2.0e-5
  batch_documents: 1  # Documents a step.
  warmup: 0  # The share of the steps over which the learning rate rises.
  decay: false  # The rate then falls to 0, and only the last epoch is scored and kept.
  clip_norm: null  # The largest norm of a step's gradient.
  validation_ratio: 2  # Score each epoch on this many validation documents a training one. 0 is all.
  max_sentences: null  # Read only a document's first sentences. null is all.
  gradient_checkpointing: false  # Slower, in less memory.
  cells_per_gpu: 1  # Cells that `marklearn study` trains at once on each GPU.

experiments:
  # Each is off while its list is empty. The first two are run for every method that uses
  # highlights, at some of train.budgets. null is the last.
  # Only this many of the documents keep their rationales, such as [10, 30].
  highlighted: []
  highlighted_at: null
  # A lazy annotator marks only this share of the rationales, such as [0.25].
  lazy_shares: []
  lazy_at: null
  # Methods that choose their own documents as the annotation page does, such as [auto].
  selection: []

report:
  measure: accuracy  # Or macro_f1, in which a rare class counts as much as a common one.
  # Each method is tested against its labels-only twin, and against each of these.
  baselines: [labels-only]
  # The report counts the documents needed to reach each of these scores.
  targets: [0.65, 0.70, 0.75, 0.80, 0.85, 0.90]
  alpha: 0.05  # The significance level.
  answer_budget: null  # The budget that the opening sentence is about. null is the smallest.
  highlight_cost: 2  # A highlighted document takes the time of this many plain ones.
  caveat: ""  # A sentence that goes with every figure, before any of the corpus's card.

layout_version: 3  # Of this folder. Leave it.
