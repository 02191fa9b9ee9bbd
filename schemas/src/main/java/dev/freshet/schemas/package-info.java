/**
 * Observation and action spaces, and the exception for invalid input. Depends on no other Freshet
 * module.
 */
package dev.freshet.schemas;
