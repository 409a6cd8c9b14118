"""Why a score may say more about the set-up than about the model, and what to do about it."""
