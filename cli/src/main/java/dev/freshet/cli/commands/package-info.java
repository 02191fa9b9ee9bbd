/**
 * One class for each command. A command parses its options, calls a library, and prints the result.
 */
package dev.freshet.cli.commands;
