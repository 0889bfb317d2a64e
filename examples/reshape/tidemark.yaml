# Sends paid orders to a warehouse table that has a shape of its own.
connections:
  shop: sqlite:shop.db
  dwh: sqlite:dwh.db

broadcasts:
  sales:
    from: shop/orders
    to:
      into: dwh/sales
      where: status == "paid"           # an order that stops matching counts as deleted
      map:                              # the whole output
        channel: {value: web}           # a constant
        order_id: id
        ordered: row["Order Date"]
        gross: round(net * 1.21, 2)     # decimal arithmetic is exact
      key: [channel, order_id]          # leaves room for other channels' flows
      deletes: {soft: cancelled_at}     # stamped, and cleared if the order returns
