/** Not API. */
@NullMarked
package io.davit.reporter.internal;

import org.jspecify.annotations.NullMarked;
