/** A plugin's connection to its runtime, shared with Davit's resource manager. Not API. */
@NullMarked
package io.davit.nri.internal;

import org.jspecify.annotations.NullMarked;
