/** Not API. */
@NullMarked
package io.davit.core.internal.text;

import org.jspecify.annotations.NullMarked;
