task: I was billed twice for the Solo plan in May. Please sort it out.
path: [ticket, sort, route, billing]
outputs:
  billing:
    reply: {matches: '(?is)(?=.*(five|5) (working|business) days)(?=.*invoice)'}
