import gymnasium

import freshet

config = {"policy": "quickstart", "algorithm": {"name": "ppo"}, "stop": {"env_steps": 30_000}}
run = freshet.train(config, env=lambda: gymnasium.make("CartPole-v1"), output_directory="runs/quickstart")
result = freshet.evaluate(run, episodes=20, video="policy.mp4")
print(f"mean return {result.mean_return:.1f} after {run.summary['env_steps']:,} steps")
run.policy.to_onnx("policy.onnx")
