"""Expert knowledge as rules over profiles, after Huck et al., "Capturing Performance Knowledge" (SC 2008)."""
