task: The app shows an error whenever I attach my 40 MB video to a note.
path: [ticket, sort, route, technical]
outputs:
  technical:
    reply: {matches: '25\s?MB'}
