//! Who may do what.

use super::{Context, Result};
use crate::config::Principal;
use crate::github::Permission;

impl Context<'_> {
    pub fn is_maintainer(&self, login: &str) -> Result<bool> {
        if let Some(&known) = self.maintainers.borrow().get(login) {
            return Ok(known);
        }
        let people = &self.policy()?.people;
        let found = self.github.permission(login)? != Permission::Less
            || self.is_among(login, &people.maintainers)?
            || self.is_among(login, &people.release_owners)?;
        self.maintainers.borrow_mut().insert(login.into(), found);
        Ok(found)
    }

    pub fn is_release_owner(&self, login: &str) -> Result<bool> {
        match &self.policy()?.people.release_owners[..] {
            [] => Ok(self.github.permission(login)? == Permission::Admin),
            owners => self.is_among(login, owners),
        }
    }

    fn is_among(&self, login: &str, principals: &[Principal]) -> Result<bool> {
        for principal in principals {
            let found = match principal {
                Principal::User(user) => user.eq_ignore_ascii_case(login),
                Principal::Team { organization, team } => {
                    self.github.is_in_team(organization, team, login)?
                }
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
