# MuJoCo's HalfCheetah, run by Python. It needs: pip install "gymnasium[mujoco]"
policy: half-cheetah
env: HalfCheetah-v5
observation: {shape: [17]}
action: {low: [-1, -1, -1, -1, -1, -1], high: [1, 1, 1, 1, 1, 1]}
algorithm:
  name: sac
  learning_rate: 0.001
replay: {min_size: 5000}
stop: {mean_return: 3000, env_steps: 100000}
