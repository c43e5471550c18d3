/** Not API. */
@NullMarked
package io.davit.resource.internal;

import org.jspecify.annotations.NullMarked;
