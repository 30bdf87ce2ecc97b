# A first draft, flawed on purpose: lesson 06 reviews it. Do not copy it.
name: refund-assistant
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
operations:
  get_order:
    method: GET
    path: /v1/orders/{order_no}
    required: [order_no, status]
  refund:
    method: POST
    path: /v1/refunds
    approval: auto
review:
  rate_limit: 60/minute
  calls_per_task: 2
  tasks_per_minute: 45
