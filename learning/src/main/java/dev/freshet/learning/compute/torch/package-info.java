/** The PyTorch backend for GPUs and multiple devices, and TorchScript modules. */
package dev.freshet.learning.compute.torch;
