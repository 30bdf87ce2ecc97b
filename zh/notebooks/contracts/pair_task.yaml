# Flawed on purpose, for a pair: one reviews it, and one fixes it. Do not copy it.
# The feature: a customer asks where a parcel is. The agent looks, and may send it elsewhere.
name: parcel-assistant
base_url: http://parcels.example.com/v2
auth: {type: query, name: api_key, env: PARCELS_KEY}
methods: [GET, POST]
operations:
  find_parcel:
    description: Look up a parcel by its tracking number
    method: GET
    path: /parcels/{tracking_no}
  redirect_parcel:
    description: Send a parcel to another address, for a fee
    method: POST
    path: /parcels/{tracking_no}/redirects
    body: {type: object, required: [address]}
    approval: auto
review:
  rate_limit: 3000/hour
  calls_per_task: 3
  tasks_per_minute: 25
