#pragma once

// Adds a pass to the code generators that this process makes from now on, if they need it.
void guardStructurizer();
