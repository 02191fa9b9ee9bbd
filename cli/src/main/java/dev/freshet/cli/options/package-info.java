/** Groups of options that several commands share. */
package dev.freshet.cli.options;
