policy: recommend
observation:
  country: {hashed: 32}
  device: {hashed: 16}
action: {discrete: 8}
# A real shop would wait for minutes.
join: {window: 1s, rewards: first}
algorithm:
  name: bandit
  exploration: {floor: 0.04, updates: 300}
  network: {hidden: [64]}
# It learns from recent decisions only, and so follows tastes as they change.
replay: {capacity: 30000}
stop: {env_steps: 180000}
