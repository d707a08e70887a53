# The screening study's settings. After a change, only what depends on it runs again.

fetch:
  # Each name has a file: your own labelled documents, or the card of a corpus that marklearn knows.
  datasets:
    adhd: marklearn/datasets/adhd.toml
    antihistamines: marklearn/datasets/antihistamines.toml
    estrogens: marklearn/datasets/estrogens.toml
    kitchenham: marklearn/datasets/kitchenham.toml
    nsaids: marklearn/datasets/nsaids.toml
    oral-hypoglycemics: marklearn/datasets/oral-hypoglycemics.toml
    triptans: marklearn/datasets/triptans.toml
    urinary-incontinence: marklearn/datasets/urinary-incontinence.toml
    laptop-support: marklearn/datasets/laptop-support.toml
    exploration: marklearn/datasets/exploration.toml
    terms-en: marklearn/datasets/terms-en.toml
    terms-de: marklearn/datasets/terms-de.toml
    hatebr: marklearn/datasets/hatebr.toml

merge:
  # Keep the words that all annotators marked (intersection), any (union) or most (majority).
  strategy: intersection

screening:
  # The labels of the documents to find.
  find:
    adhd: [included]
    antihistamines: [included]
    estrogens: [included]
    kitchenham: [included]
    nsaids: [included]
    oral-hypoglycemics: [included]
    triptans: [included]
    urinary-incontinence: [included]
    laptop-support: [support]
    exploration: [weak exploration, strong exploration]
    terms-en: [unfair]
    terms-de: [unfair]
    hatebr: [ofensivo]
  # Each seed keeps a random draw of the relevant documents, so that they are this share of all.
  thin:
    laptop-support: 0.05
    exploration: 0.05
    terms-en: 0.05
    terms-de: 0.05
    hatebr: 0.05
  # words ranks without an encoder, and vectors with one. criteria adds the card's description of
  # what to find, and highlights the data's rationales. Each runs where the data allows it.
  methods: [words, vectors, criteria, highlights]
  # A seed draws the relevant and the irrelevant document that every method starts from.
  seeds: [0, 1, 2, 3, 4]
  recall: 0.95  # The stopping rule's target.
  encoder: null  # null is that of `marklearn screen` for the card's language.
  alpha: 0.05  # The paired tests' level.

layout_version: 3  # Of this folder. Leave it.
