# Rank the items of a catalog that changes. See docs/ranking.md.
policy: catalog
observation:
  country: {hashed: 1000000}
  age: {hashed: 1000000}
  device: {hashed: 1000000}
action:
  candidates:
    id: {hashed: 16000000}
    category: {hashed: 1000000}
    brand: {hashed: 1000000}
    price: {shape: [1]}
# A real shop would wait for minutes.
join: {window: 1s}
algorithm: {name: bandit}
stop: {env_steps: 1000000}
