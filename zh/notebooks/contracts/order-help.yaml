name: order-help
description: Find out why a shop order shows as unpaid, and open one ticket for it
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
methods: [GET, POST]
operations:
  get_order:
    description: Read one order
    method: GET
    path: /v1/orders/{order_no}
    required: [order_no, status]
  list_payments:
    description: List the payments for one order
    method: GET
    path: /v1/payments
    params: {type: object, required: [order_no], properties: {order_no: {type: string}}}
    items: data
    allow_empty: true
  open_ticket:
    description: Open a support ticket for an order
    method: POST
    path: /v1/tickets
    body:
      type: object
      required: [order_no, type]
      properties:
        order_no: {type: string}
        type: {enum: [payment, refund, delivery, other]}
    idempotency: {header: Idempotency-Key, from: [body.order_no, body.type]}
