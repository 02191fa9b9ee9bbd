/** The entry point of the command line, and its terminal output, logging and signal handling. */
package dev.freshet.cli;
