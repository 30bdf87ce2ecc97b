# The shop's release feed: read every page, or refuse and say why.
name: release-feed
base_url: ${RELEASE_FEED_BASE_URL}
auth: {type: bearer, env: RELEASE_FEED_TOKEN}
methods: [GET]
retry: {attempts: 3, max_wait: 60}
evidence: {keep: []}
ping: releases
operations:
  releases:
    description: List the releases of the shop's software, newest first
    method: GET
    path: /releases
    pagination: {style: link}
    required: [tag_name, published_at]
