/**
 * Parses YAML configs, with a source position in every error, and serializes the resolved values.
 */
package dev.freshet.schemas.config;
