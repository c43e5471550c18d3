/**
 * Short programs to copy, one class for each command of {@code davit-examples.jar}. Begin with the
 * command for your kind of plugin; {@link io.davit.examples.Main} lists them.
 */
@NullMarked
package io.davit.examples;

import org.jspecify.annotations.NullMarked;
