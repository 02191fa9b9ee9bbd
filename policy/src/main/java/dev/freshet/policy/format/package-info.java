/** The policy file format: safetensors with a JSON description. */
package dev.freshet.policy.format;
