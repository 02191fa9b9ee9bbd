# For the men's logs of the Open Bandit Dataset (Saito, Aihara, Matsutani and Narita, 2020).
policy: open-bandit
observation:
  position: {hashed: 16}
  user_feature_0: {hashed: 32}
  user_feature_1: {hashed: 32}
  user_feature_2: {hashed: 32}
  user_feature_3: {hashed: 32}
action: {discrete: 34}
columns:
  action: item_id
  reward: click
  probability: propensity_score
algorithm:
  name: bandit
  exploration: {updates: 200}
  network: {hidden: [32]}
replay: {extra_updates: 200}
