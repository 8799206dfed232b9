about: Kueue admits nothing, in any queue, while one admitted job is not ready.
settings:
  kueue:
    waitForPodsReady: {blockAdmission: true}
