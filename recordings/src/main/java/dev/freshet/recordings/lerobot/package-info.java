/** Reads LeRobot datasets of versions 2.1 and 3.0, and writes version 3.0. */
package dev.freshet.recordings.lerobot;
